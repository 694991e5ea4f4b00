const anyProcess = ({ world, coordinators, workers }) => world.random.pick([...coordinators, ...workers])

/** Faults that must cost no call. Each returns how long it lasts. */
export const MILD_FAULTS = {
  outage({ world, limits, coordinators, workers }) {
    const durationMs = world.random.between(0, limits.leaseMs * 0.7)
    for (const each of [...coordinators, ...workers]) each.disconnect(durationMs + world.random.between(0, 10))
    return durationMs + 10
  },
  coordinatorStall({ world, limits, coordinators }) {
    const durationMs = world.random.between(0, limits.leaseMs * 0.7)
    world.random.pick(coordinators).frozenUntil = world.now + durationMs
    return durationMs
  },
  rollingRestart(cluster) {
    cluster.world.random.pick(cluster.workers.filter(({ server }) => !server.draining)).drain()
    cluster.addWorker()
    return 0
  },
}

/** Faults after which a call's outcome may be unknown. */
export const SEVERE_FAULTS = {
  workerKilled(cluster) {
    const { random } = cluster.world
    const worker = random.pick(cluster.workers)
    if (!worker.server.draining) cluster.addWorker()
    worker.kill(random.chance(0.5))
    return 0
  },
  coordinatorKilled(cluster) {
    cluster.world.random.pick(cluster.coordinators).kill()
    cluster.addCoordinator()
    return 0
  },
  partition({ world, limits, coordinators, workers }) {
    const [one, other] = [world.random.pick(coordinators).id, world.random.pick(workers).id]
    const both = [`${one}>${other}`, `${other}>${one}`]
    const cuts = world.random.chance(0.5) ? both : [world.random.pick(both)]
    const durationMs = world.random.between(0, limits.leaseMs * 1.5)
    for (const cut of cuts) world.cuts.add(cut)
    world.after(durationMs, () => cuts.map((cut) => world.cuts.delete(cut)))
    return durationMs
  },
  freeze(cluster) {
    const { world, limits } = cluster
    const durationMs = world.random.between(0, limits.leaseMs * 1.5)
    anyProcess(cluster).frozenUntil = world.now + durationMs
    return durationMs
  },
  disconnection(cluster) {
    const durationMs = cluster.world.random.between(0, cluster.limits.leaseMs * 2)
    anyProcess(cluster).disconnect(durationMs)
    return durationMs
  },
}
