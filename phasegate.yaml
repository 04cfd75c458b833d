# yaml-language-server: $schema=docs/schemas/pipeline.schema.json
pipelines:
  build:
    # With more than one builder, add `onDegraded: fastest` and `checkpoint: [build.txt]`: see docs/fastest.md.
    params: {BRANCH: main}
    phases:
      - name: compile
        run: echo "built $BRANCH on $(uname -n)" | tee build.txt
      - name: test
        run: grep -F -- "$BRANCH" build.txt
      - name: package
        run: tar -czf build.tar.gz build.txt
        artifacts: build.tar.gz
