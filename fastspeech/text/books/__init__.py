"""Reading a book from an EPUB or an HTML file."""

from fastspeech.text.books.book import Book
from fastspeech.text.books.opening import read_text_file

__all__ = ["Book", "read_text_file"]
