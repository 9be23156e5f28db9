"""Names for the arrays that pass between steps."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# uint8 (rows, columns, 3) sRGB, or (rows, columns) for a mask. OpenCV's annotations lose the element type.
Picture: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]  # width, height
