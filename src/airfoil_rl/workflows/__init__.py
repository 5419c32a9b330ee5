"""The Python API: each module joins the parts into one operator's job."""
