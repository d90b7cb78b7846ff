"""Cross-validated comparison, and what is worked out from it, all in memory."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
