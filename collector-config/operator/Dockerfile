# The files that the OpenTelemetry Operator copies into a pod. From the project's root:
#   docker build -f collector-config/operator/Dockerfile --build-arg PYTHON=3.12 -t IMAGE .
# PYTHON must be the release that your programs run on.
ARG PYTHON=3.12
FROM python:${PYTHON}-slim AS build
COPY dist/*manylinux*.whl /wheels/
COPY collector-config/operator/requirements.txt /
# These files come before a program's own packages. So otel-gpu goes without the dependencies that
# only its command needs: a second numpy could break PyTorch.
RUN pip install --target /autoinstrumentation --no-deps --no-index --find-links /wheels otel-gpu \
 && pip install --target /autoinstrumentation --requirement /requirements.txt \
 && chmod -R go+rX /autoinstrumentation

FROM busybox:1.37
COPY --from=build /autoinstrumentation /autoinstrumentation
