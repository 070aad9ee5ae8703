"""Python imports this at start-up under `otel-gpu run`, which puts its folder in PYTHONPATH.

Any Python may, so the syntax is the oldest. One that lacks otel-gpu is traced as C++ would be.
"""

import os
import sys

_this = sys.modules.pop("sitecustomize")
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
try:
    __import__("sitecustomize")  # The one that this one hides.
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)

try:
    from otel_gpu.launch.launcher import start_under_run
except ImportError:
    pass
else:
    start_under_run()
