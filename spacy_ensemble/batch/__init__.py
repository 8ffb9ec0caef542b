"""Batch processing of files: chunked, parallel and resumable parsing, and format conversion."""
