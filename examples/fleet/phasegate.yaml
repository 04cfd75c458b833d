pipelines:
  nightly:
    onDegraded: fastest
    pool: nightly
    minFreeDiskGiB: 10
    params:
      REPO: https://github.com/madler/zlib.git
    checkpoint: [source]
    phases:
      - name: clone
        run: rm -rf source && git clone --depth 1 -- "$REPO" source
      - name: build
        run: cd source && ./configure && make -j4
      - name: test
        run: make -C source test
        artifacts: source/configure.log
    triggers:
      - schedule: cron(0 2 * * ? *)
