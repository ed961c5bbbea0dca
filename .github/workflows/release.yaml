name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # The release.
      packages: write # The image.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Stamp server.json, and check the tag against the version
        id: stamp
        run: |
          make registry REPO="https://github.com/$GITHUB_REPOSITORY"
          version=$(jq -r .version dist/server.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but connector/__init__.py says $version."
            exit 1
          fi
          jq -r '"name=\(.name)", "source=\(.repository.url)", "image=\(.packages[0].identifier | split(":")[0])"' \
            dist/server.json >> "$GITHUB_OUTPUT"
          echo "version=$version" >> "$GITHUB_OUTPUT"
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          provenance: mode=max
          sbom: true
          tags: |
            ${{ steps.stamp.outputs.image }}:${{ steps.stamp.outputs.version }}
            ${{ steps.stamp.outputs.image }}:latest
          build-args: |
            SOURCE=${{ steps.stamp.outputs.source }}
            REVISION=${{ github.sha }}
            SERVER_NAME=${{ steps.stamp.outputs.name }}
      - name: Make the release, with the stamped server.json
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/server.json --verify-tag --generate-notes
