# Build from the repository's root: docker build --file deploy/Dockerfile .
FROM python:3.15-slim
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres]" \
    && useradd --create-home hermarium \
    && install --directory --owner hermarium /data
USER hermarium
ENV HERMARIUM_HOME=/data HOST=0.0.0.0
VOLUME /data
EXPOSE 32850
CMD ["hermarium", "serve", "--no-browser", "--quiet"]
