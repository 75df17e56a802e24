"""The gate likelihood: a family member and a selection function, fitted together."""
