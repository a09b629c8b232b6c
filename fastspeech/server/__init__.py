"""Serving a voice to many clients. This package needs the `serve` extra.

`scheduler` shares the voice among requests, and knows no protocol. Each protocol is a sub-package
(`openai`, `page`) that turns its requests into the scheduler's, and is named in `app.PROTOCOLS`.
"""
