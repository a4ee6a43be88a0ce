# Gives the worker a GPU: docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  worker:
    environment:
      GMIE_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
