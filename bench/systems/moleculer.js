import { ServiceBroker } from 'moleculer'
import { benchPath, startProgram } from '../harness/processes.js'

/** Moleculer over NATS with its defaults: tools run on the service's event loop, and cannot be cancelled. */
export async function start({ broker }) {
  const namespace = `bench${process.pid}`
  const server = await startProgram([benchPath('servers/moleculer.js'), broker, namespace])
  const node = new ServiceBroker({ namespace, nodeID: 'caller', transporter: broker, logger: false })
  await node.start()
  await node.waitForServices('tools', 10_000, 50)
  const actions = new Map()
  const actionOf = (tool) => actions.get(tool) ?? actions.set(tool, `tools.${tool}`).get(tool)
  return { call: (tool, args) => node.call(actionOf(tool), args), stop: () => node.stop().then(server.stop) }
}
