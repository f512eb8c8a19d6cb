"""The 3-D surface plot, rendered with NumPy and QPainter so that it needs no OpenGL."""
