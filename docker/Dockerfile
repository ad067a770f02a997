# From the repository's root:
#   docker build -f docker/Dockerfile -t es-cfd .
#   docker build -f docker/Dockerfile -t es-cfd:gpu --build-arg EXTRAS='[gpu]' .
# torch's wheels bring their own CUDA libraries, so the GPU image needs only `docker run --gpus all`.
FROM python:3.12 AS build
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/es-cfd && /opt/es-cfd/bin/pip install --no-cache-dir "/source${EXTRAS}"

FROM python:3.12-slim
COPY --from=build /opt/es-cfd /opt/es-cfd
RUN useradd --create-home es-cfd
USER es-cfd
WORKDIR /home/es-cfd
# Inside a container, it is the published port that decides who can connect.
ENV PATH=/opt/es-cfd/bin:$PATH ES_CFD_HOST=0.0.0.0
EXPOSE 9278
ENTRYPOINT ["es-cfd"]
CMD ["serve"]
