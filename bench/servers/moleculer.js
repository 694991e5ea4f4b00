import { ServiceBroker } from 'moleculer'
import { TOOLS } from '../tools.js'

const [transporter, namespace] = process.argv.slice(2)

/** The same argument checks, in the notation of Moleculer's own validator. */
function rule({ type, items }) {
  if (type === 'integer') return { type: 'number', integer: true }
  return items ? { type, items: rule(items) } : { type }
}

function action({ parameters, run }) {
  const params = Object.fromEntries(
    Object.entries(parameters.properties ?? {}).map(([key, schema]) => [key, rule(schema)]),
  )
  return { params, handler: (ctx) => run(ctx.params) }
}

const node = new ServiceBroker({ namespace, nodeID: 'worker', transporter, logger: false })
node.createService({
  name: 'tools',
  actions: Object.fromEntries(Object.entries(TOOLS).map(([name, tool]) => [name, action(tool)])),
})
await node.start()
console.log('ready')
