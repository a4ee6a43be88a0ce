# Gives the worker a GPU: docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  worker:
    # A name of its own, so that an image built earlier without CUDA is not taken for it.
    image: gmie-worker-cuda
    pull_policy: build
    build:
      context: .
      args:
        DEVICE: cuda
    environment:
      GMIE_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
