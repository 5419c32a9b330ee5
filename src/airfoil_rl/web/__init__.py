"""The live page and its JSON API, a thin front over the workflows."""
