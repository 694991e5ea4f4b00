import { join } from 'node:path'
import { createCoordinator } from 'toolfleet'
import { tour } from './tour.js'

console.log('No broker: the coordinator starts the pool process itself.')
const fleet = await createCoordinator(join(import.meta.dirname, 'toolfleet.yaml'))
try {
  await tour(fleet)
} finally {
  await fleet.close()
}
