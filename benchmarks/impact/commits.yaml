# Commits of four services, each with the risk levels that would be acceptable for it. The labels are model-labelled,
# from the diff alone, before the analysis was run on the commit. `-COMMIT` stands for the commit's revert.
design:
  sissbruecker/linkding:
    low: 9f4c771 291035a d547e35 e1370c5 fdb5b4e 7dfb812 70734ed 3ec6c0a dfbb367 79bf4b3 76c6556 e2415f6
    low medium: 62091c4 0837b51 afbf85b 50180c9 eb99ece a8623d1 bbf173c 5e7172d 0d4c47e 791a5c7
    medium high: 2e97b13 -62091c4 -0837b51 -791a5c7
  go-shiori/shiori:
    low: 3091d844 f23c982e 2bcb890a a6e55705 5a166906 15b2a1e5 e722cb69 307f2934 a9a45cc2
    low medium: b9db2708 4aa0f51f 3fcb295d 222fc14f 158c52a3 c8fec2a2
    medium high: 48db8054
  linkwarden/linkwarden:
    low: 6981bc84 d222114d ce3a0019 c71e7c5d 7e22ef9a df436692 e0fa7a79 4c7efe0d 5db5cbab
    low medium: 4bfcf8cf 1f412859 95f55bde 28139f55 2f3f6c4b 96e3c820 4f79dcff 3ee9bc8a
    low medium high: 116753fc 9bd821ba
    medium high: 692e1393 4cac1375 3959a42a 5b8e1d53 b455dd6a -28139f55
  gothinkster/spring-boot-realworld-example-app:
    low: 5449979 b24f65c 9b81b1f 4550e5a 68ec78a
    low medium: 6af3a31 472d886 8ff2ebd 290c4bf 7c68594 9dbb008
    medium high: 9d96868 74c9326 -9dbb008 -7c68594
