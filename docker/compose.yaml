# The gateway before one Elasticsearch node:
#   ELASTIC_PASSWORD=... docker compose -f docker/compose.yaml up --wait
name: es-cfd
services:
  elasticsearch:
    image: elasticsearch:${ELASTIC_VERSION:-9.1.3}
    environment:
      discovery.type: single-node
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?choose a password for the user elastic}
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes:
      - data:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD-SHELL, 'curl -fsu "elastic:$$ELASTIC_PASSWORD" http://127.0.0.1:9200']
      interval: 5s
      retries: 60

  gateway:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      ES_CFD_URL: http://elasticsearch:9200
    ports:
      - 127.0.0.1:9278:9278
    depends_on:
      elasticsearch:
        condition: service_healthy
    stop_grace_period: 2m
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:9278/_cfd/health")
      interval: 10s
      retries: 12

volumes:
  data:
