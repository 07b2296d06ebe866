# Adds a volume for durable tensors:
#   docker compose -f deploy/compose.yaml -f deploy/compose.data.yaml up --build
services:
  linalgd:
    environment:
      LINALGD_DATA_DIR: /var/lib/linalgd/data
    volumes:
      - linalgd-data:/var/lib/linalgd/data

volumes:
  linalgd-data:
