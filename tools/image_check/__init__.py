"""Build the real Dockerfile, and run the documented commands in its image: `make image-check`.

It needs no Docker engine and no GPU: buildah does the work, on a stand-in for NVIDIA's base image.
The commands are read from the docs. They run as a user id with no account or home, with a read-only
corpus and no network.
"""
