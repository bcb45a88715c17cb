# shellcheck shell=bash
# A throwaway certificate authority, and one certificate that every test server presents.

TLS=$WEIR_CACHE/services/tls

need_certificates() {
    [[ -d $TLS ]] || locked tls make_certificates
}

make_certificates() {
    local staging=$TLS.partial
    local request=(openssl req -x509 -newkey rsa:2048 -nodes -days 3650)
    [[ -d $TLS ]] && return
    rm -rf "$staging"
    mkdir -p "$staging"
    cd "$staging" || exit
    {
        "${request[@]}" -subj '/CN=Weir test CA' -keyout ca.key -out ca.pem \
            -addext 'keyUsage=critical,keyCertSign' &&
            "${request[@]}" -subj '/CN=localhost' -keyout server.key -out server.pem \
                -CA ca.pem -CAkey ca.key \
                -addext 'basicConstraints=critical,CA:FALSE' \
                -addext 'extendedKeyUsage=serverAuth' \
                -addext 'subjectAltName=IP:127.0.0.1,DNS:localhost' &&
            openssl pkcs12 -export -in server.pem -inkey server.key -out server.p12 \
                -passout pass:weir-test-keystore
    } &>log || die "openssl failed: $(<log)"
    # Without its key the authority can vouch for nothing else, even if someone comes to trust it.
    rm ca.key log
    mv "$staging" "$TLS"
}
