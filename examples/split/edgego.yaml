# One file for each site. Add a file under sites/, then: edgego reload
include: sites/*.yaml

cache:
  memory: ${CACHE_MEMORY:-512MiB}
