"""The report: runs are digested, compared, charted and laid out on one page."""
