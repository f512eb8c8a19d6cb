"""Expression graphs: parsing, differentiation, evaluation, and output as LaTeX or Python."""
