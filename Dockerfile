FROM python:3.11-slim-bookworm

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 \
    GMIE_DATA_DIR=/data GMIE_CACHE_DIR=/cache/gmie HF_HOME=/cache/huggingface

# `cpu`, or `cuda`, which adds about 4 GB of NVIDIA's libraries.
ARG DEVICE=cpu

# The large packages first, so that a change of code does not fetch them again.
COPY requirements.txt /src/
RUN if [ "$DEVICE" = cpu ]; then \
        pip install uv \
        && uv pip install --system --no-cache --torch-backend cpu --no-deps \
            --constraints /src/requirements.txt torch torchvision \
        && pip uninstall --yes uv; \
    fi \
    && pip install --constraint /src/requirements.txt torch torchvision timm onnxruntime
COPY . /src
RUN pip install --constraint /src/requirements.txt '/src[heic]' \
    && useradd --create-home --uid 1000 gmie \
    && install --directory --owner gmie --group gmie --mode 700 /data /cache

USER gmie
WORKDIR /home/gmie
VOLUME ["/data", "/cache"]
EXPOSE 8000
CMD ["gmie", "serve", "--host", "0.0.0.0"]
