"""Stands for a later release of OpenTelemetry, by editing its modules as they are imported."""

import re
from importlib.machinery import SourceFileLoader


def start_launcher(renamed=(), replaced=()):
    """Renames whole words, and replaces (old, new) texts. Then does what the launcher would."""
    get_code = SourceFileLoader.get_code

    def get_changed_code(loader, module):
        if not module.startswith("opentelemetry"):
            return get_code(loader, module)
        source = original = loader.get_source(module)
        for name in renamed:
            source = re.sub(rf"\b{name}\b", f"{name}_2", source) if name in source else source
        for old, new in replaced:
            source = source.replace(old, new)
        if source == original:
            return get_code(loader, module)
        return loader.source_to_code(source, loader.path)

    SourceFileLoader.get_code = get_changed_code
    from opentelemetry.instrumentation.auto_instrumentation import initialize

    initialize()
