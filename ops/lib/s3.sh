# shellcheck shell=bash
# SeaweedFS as an S3 server with one bucket. Its other parts listen on PORT + 1 to PORT + 3, and each
# one's gRPC on 10000 more.

SEAWEEDFS_BUILD=seaweedfs-4.18-hfc2019e_0
SEAWEEDFS_SHA256=9267bfd6eaa3b3c0fd8278f28cca98b8f63c8593b1ab02b309aad26043445288
SEAWEEDFS=$WEIR_CACHE/bin/$SEAWEEDFS_BUILD
S3_BUCKET=weir-test
S3_KEY=weir
S3_SECRET=weir-test-secret

s3_install() {
    [[ -x $SEAWEEDFS ]] || locked seaweedfs fetch_seaweedfs
}

# Debian has no package, so this takes the one program out of conda-forge's.
fetch_seaweedfs() {
    local staging=$SEAWEEDFS.partial
    [[ -x $SEAWEEDFS ]] && return
    need_packages curl unzip zstd
    say "fetching $SEAWEEDFS_BUILD"
    mkdir -p "$staging"
    curl -fsSL --retry 3 -o "$staging/package" "https://conda.anaconda.org/conda-forge/linux-64/$SEAWEEDFS_BUILD.conda"
    sha256sum --check --quiet <<<"$SEAWEEDFS_SHA256  $staging/package"
    unzip -p "$staging/package" 'pkg-*' | tar --zstd -xC "$staging" bin/weed
    mv "$staging/bin/weed" "$SEAWEEDFS"
    rm -r "$staging"
}

# s3_start FOLDER PORT
s3_start() {
    local folder=$1 port=$2
    AWS_ACCESS_KEY_ID=$S3_KEY AWS_SECRET_ACCESS_KEY=$S3_SECRET daemon_start "$folder" "$SEAWEEDFS" server \
        -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=100 \
        -master.volumeSizeLimitMB=1024 -volume.preStopSeconds=0 -s3 -s3.port="$port" -s3.port.iceberg=0 \
        -master.port=$((port + 1)) -volume.port=$((port + 2)) -filer.port=$((port + 3))
}

# s3_answers PORT: makes the bucket, and succeeds once an object can be stored in it.
s3_answers() {
    local put=(curl -sS --noproxy '*' -m 10 -X PUT --aws-sigv4 aws:amz:us-east-1:s3 --user "$S3_KEY:$S3_SECRET"
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD')
    "${put[@]}" "http://127.0.0.1:$1/$S3_BUCKET" && "${put[@]}" --fail -d up "http://127.0.0.1:$1/$S3_BUCKET/probe"
}
