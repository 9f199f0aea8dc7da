# A tag such as v0.1.0 publishes archives, an image and the chart. The published chart and manifest name that image.
#
# Set the repository variable IMAGE to REGISTRY/OWNER/NAME. Unless the registry is GitHub's own, set the variable
# REGISTRY_USER and the secret REGISTRY_TOKEN too.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"
  IMAGE: ${{ vars.IMAGE }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}

jobs:
  test:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - id: names
        name: Check the image and the tag
        run: |
          : "${IMAGE:?set this repository variable to where the image is to be pushed}"
          version=$(cargo pkgid --package closeranks | sed 's/.*[@#]//')
          if [ "v$version" != "$GITHUB_REF_NAME" ]; then
            echo "The tag is $GITHUB_REF_NAME, but Cargo.toml says $version" >&2
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - run: cargo test --workspace --locked

  archive:
    needs: test
    strategy:
      matrix:
        # An archive needs a glibc as new as its builder's, so these are old.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/archive.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    needs: test
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      TAG: ${{ vars.IMAGE }}:${{ needs.test.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: >-
          docker build --file Containerfile --tag "$TAG"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Run it as the chart does
        run: docker run --rm --read-only --cap-drop ALL --network none "$TAG" demo
      - name: Push it
        env:
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker push "$TAG"

  publish:
    needs: [test, archive, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.test.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: azure/setup-helm@v4
        with: {version: v4.2.0}
      - uses: actions/download-artifact@v4
        with: {pattern: archive-*, path: dist, merge-multiple: true}
      - name: Name the image in the chart and the manifest
        run: |
          sed -i "s|^  repository: \"\"$|  repository: $IMAGE|" charts/closeranks/values.yaml
          helm template charts/closeranks --kube-version 1.34.0 >/dev/null
          helm package charts/closeranks --destination dist
          sed "/is a placeholder/d; s|example.invalid/closeranks|$IMAGE|" deploy/closeranks.yaml >dist/closeranks.yaml
          (cd dist && sha256sum -- * >../SHA256SUMS)
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          helm registry login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          helm push "dist/closeranks-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
          gh release create "$GITHUB_REF_NAME" dist/* SHA256SUMS --verify-tag --generate-notes
