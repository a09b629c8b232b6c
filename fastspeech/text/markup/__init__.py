"""Readers that turn plain text, Markdown and SSML into a document."""
