"""The report: figures and tables from runs."""
