"""See what a neural network does to the shape of its data.

Every name is imported on first use, so `import bettilens` loads neither torch nor matplotlib.
`__init__.pyi` lists them.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
