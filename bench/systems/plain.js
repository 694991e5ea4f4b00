import { Ajv } from 'ajv'
import { connect } from 'nats'
import { benchPath, startProgram } from '../harness/processes.js'
import { TOOLS } from '../tools.js'

/** What one would write first: Ajv, a NATS request, and one `piscina.run` per call. It passes no signal on. */
export async function start({ broker }) {
  const subject = `plain${process.pid}`
  const server = await startProgram([benchPath('servers/plain.js'), broker, subject])
  const connection = await connect({ servers: broker })
  const ajv = new Ajv()
  return {
    async call(tool, args) {
      if (!ajv.validate(TOOLS[tool].parameters, args)) throw new Error('invalid arguments')
      const reply = await connection.request(subject, JSON.stringify({ tool, args }), { timeout: 30_000 })
      const result = reply.json()
      if (!result.isError && !ajv.validate(TOOLS[tool].output, result.value)) throw new Error('invalid output')
      return result
    },
    stop: () => connection.close().then(server.stop),
  }
}
