// A coordinator in a process of its own. Its arguments are the config and, as JSON, the arguments of one call of `run`.
import { createCoordinator } from 'toolfleet'

const fleet = await createCoordinator(process.argv[2])
process.once('SIGTERM', () => {
  void fleet.close()
  console.log('closing')
})
console.log(JSON.stringify(await fleet.call('run', JSON.parse(process.argv[3]))))
