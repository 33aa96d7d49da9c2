FROM python:3.13-slim AS build
RUN python -m venv /opt/neurocourse
COPY . /source
# For example --build-arg EXTRAS=mri,meg,models
ARG EXTRAS=""
RUN /opt/neurocourse/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 neurocourse
COPY --from=build /opt/neurocourse /opt/neurocourse
USER neurocourse
WORKDIR /home/neurocourse
# The install is read-only to this user, so compiled kernels are cached at home.
ENV PATH=/opt/neurocourse/bin:$PATH NUMBA_CACHE_DIR=/home/neurocourse/.cache/numba
RUN mkdir -p .cache/numba
EXPOSE 8000
ENTRYPOINT ["neurocourse"]
CMD ["serve", "--host", "0.0.0.0"]
