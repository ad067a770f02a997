# The engine of `make test-elasticsearch`. It has no security, and a port that Docker chooses.
services:
  elasticsearch:
    image: elasticsearch:${ES_CFD_TEST_ELASTICSEARCH}
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      cluster.routing.allocation.disk.threshold_enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1::9200
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 2s
      retries: 120
