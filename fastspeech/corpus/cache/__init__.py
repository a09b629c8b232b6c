"""The feature cache: prepared corpora on disk, and the digests that name them."""
