"""Parsing plain text, Markdown and SSML into a document."""
