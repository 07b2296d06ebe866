# The default target is the CPU image; `--target ascend` is for Huawei NPUs.
# DEBIAN_IMAGE must be Debian 12, and CANN_IMAGE must have CANN 9 on Ubuntu 22.04: 9.1 for a5.
ARG DEBIAN_IMAGE=debian:12-slim
ARG CANN_IMAGE=ascendai/cann:9.1.0-910b-ubuntu22.04-py3.11
ARG ASCEND_CHIPS=a2a3

FROM ${DEBIAN_IMAGE} AS source
WORKDIR /src
COPY scripts/setup scripts/packages.txt scripts/
RUN scripts/setup build && apt-get clean
COPY . .

FROM source AS cpu-build
RUN cmake -S . -B /build -G Ninja \
 && cmake --build /build --parallel "$(nproc)" \
 && cmake --install /build --strip --prefix /out

FROM ${CANN_IMAGE} AS cann
ARG ASCEND_CHIPS
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
# CANN 9.0's PTO headers lack the exact division that the a5 kernels ask for.
RUN source /usr/local/Ascend/ascend-toolkit/set_env.sh \
 && found=$(sed -n 's/^version=//p' "$ASCEND_HOME_PATH/$(uname -m)-linux/ascend_toolkit_install.info") \
 && if [[ $ASCEND_CHIPS == *a5* ]]; then needed=9.1; else needed=9.0; fi \
 && if ! printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet; then \
      echo "ASCEND_CHIPS=$ASCEND_CHIPS needs CANN $needed or later, but CANN_IMAGE has $found" >&2; \
      exit 1; \
    fi

# Ubuntu 22.04's CMake, gRPC and Highway are too old, so this builds on Debian with Huawei's
# toolkit mounted, and takes along Debian's libraries, less the C and C++ runtimes.
FROM source AS ascend-build
ARG ASCEND_CHIPS
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN --mount=type=bind,from=cann,source=/usr/local/Ascend,target=/usr/local/Ascend \
    source /usr/local/Ascend/ascend-toolkit/set_env.sh \
 && cmake -S . -B /build -G Ninja -DLINALGD_ASCEND=ON -DLINALGD_ASCEND_CHIPS="$ASCEND_CHIPS" \
 && cmake --build /build --parallel "$(nproc)" \
 && cmake --install /build --strip --prefix /out
RUN ldd /out/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|gcc_s|stdc\+\+)\.so/ { print $3 }' \
  | sort -u | xargs cp --dereference --target-directory=/out/lib

FROM cann AS ascend
COPY --from=ascend-build /out/ /usr/local/
COPY deploy/healthcheck /usr/local/bin/linalgd-healthcheck
RUN ldconfig && linalgd --version && linalgctl --version
# CANN looks its home up in /etc/passwd, not in HOME. The log path serves any other user too.
RUN echo 'linalgd:x:65532:65532::/tmp:/usr/sbin/nologin' >>/etc/passwd \
 && echo 'linalgd:x:65532:' >>/etc/group
RUN install -d -o 65532 -g 65532 /var/lib/linalgd/data
ENV HOME=/tmp ASCEND_PROCESS_LOG_PATH=/tmp/ascend/log
ENV LINALGD_LISTEN=:50051 LINALGD_HTTP_LISTEN=:9464 LINALGD_DEVICE=ascend
USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s CMD ["linalgd-healthcheck"]
ENTRYPOINT ["linalgd"]

FROM ${DEBIAN_IMAGE} AS cpu
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      libcpp-httplib0.11 libgrpc++1.51 libhwy1 libopenblas0-pthread libprometheus-cpp-core1.0 \
      libspdlog1.10 libtcmalloc-minimal4 libzip4 \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=cpu-build /out/bin/ /usr/local/bin/
COPY deploy/healthcheck /usr/local/bin/linalgd-healthcheck
# A library missing from the list above fails the build here.
RUN linalgd --version && linalgctl --version
# A new named volume that is mounted here takes this owner.
RUN install -d -o 65532 -g 65532 /var/lib/linalgd/data
ENV LINALGD_LISTEN=:50051 LINALGD_HTTP_LISTEN=:9464
USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s CMD ["linalgd-healthcheck"]
ENTRYPOINT ["linalgd"]
