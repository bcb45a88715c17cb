# shellcheck shell=bash
# Finds Java 17 and fetches servers as the jars that their projects publish to Maven.

# Sets JAVA. Cassandra 5.0 does not start on anything later than 17, so PATH is not trusted.
need_java() {
    find_java && return
    need_packages openjdk-17-jre-headless
    find_java || die "found no Java 17; install one and set JAVA_HOME"
}

find_java() {
    local home
    for home in "${JAVA_HOME:-}" /usr/lib/jvm/*; do
        if [[ -x $home/bin/java ]] && grep -qs '^JAVA_VERSION="17[."]' "$home/release"; then
            JAVA=$home/bin/java
            return 0
        fi
    done
    return 1
}

# need_jars FOLDER GROUP:ARTIFACT:VERSION...: fills the folder with them and their dependencies.
# Each server needs a folder of its own, because their dependencies clash.
need_jars() {
    [[ -d $1 ]] && return
    command -v mvn >/dev/null || need_packages maven
    locked maven fetch_jars "$@"
}

fetch_jars() {
    local folder=$1 staging=$1.partial
    [[ -d $folder ]] && return
    say "fetching $2"
    rm -rf "$staging"
    mkdir -p "$staging"
    print_pom "${@:2}" >"$staging/pom.xml"
    JAVA_HOME=${JAVA%/bin/java} mvn -B -q -f "$staging/pom.xml" \
        org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
        -DoutputDirectory="$staging/lib" -DincludeScope=runtime >&2
    # Renamed last, so that an interrupted download is never taken for a whole one.
    mv "$staging/lib" "$folder"
    rm -rf "$staging"
}

print_pom() {
    local coordinates group artifact version
    echo '<project><modelVersion>4.0.0</modelVersion>'
    echo '<groupId>weir</groupId><artifactId>jars</artifactId><version>0</version><dependencies>'
    for coordinates in "$@"; do
        IFS=: read -r group artifact version <<<"$coordinates"
        echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
        echo "<version>$version</version></dependency>"
    done
    echo '</dependencies></project>'
}
