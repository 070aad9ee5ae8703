"""Gets tracing into an unchanged program: flags, SDK set-up and start-up hooks."""
