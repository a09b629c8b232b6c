# A V100 needs NGC_TAG=24.12-py3: see docs/clusters.md.
ARG NGC_TAG=26.08-py3
FROM nvcr.io/nvidia/pytorch:${NGC_TAG}

COPY . /opt/fastspeech
RUN chmod -R a+rX /opt/fastspeech \
    && bash /opt/fastspeech/docker/install.sh cuda=true \
    && mkdir -p /workspace \
    && chmod 1777 /workspace

# A user id with no account has no home for caches, and no name for torch to look up.
ENV FASTSPEECH_CACHE=/workspace/cache FASTSPEECH_DATA=/workspace/data USER=fastspeech
WORKDIR /workspace
# For `fastspeech serve host=0.0.0.0`.
EXPOSE 8000
CMD ["fastspeech", "doctor"]
