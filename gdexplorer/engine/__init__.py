"""The descent kernel, single and batched runs, and the estimation of default settings."""
