"""A tracing just-in-time compiler: NumPy-style arithmetic is recorded and compiled with LLVM."""
