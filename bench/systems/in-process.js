import { createCoordinator } from '../../dist/api/index.js'
import * as plugin from '../plugin.js'

/** The pipeline alone: tools registered by the host program, called under restricted agents in turn. */
export async function start({ extraTools = 0, agents = 1, policies = 0 }) {
  const fleet = await createCoordinator({})
  await fleet.ctx.plugin(plugin, { only: ['small', 'doc', 'any'], extra: extraTools })
  for (let count = 0; count < policies; count++) fleet.ctx.on('tools/pre-execute', (_exec, next) => next())
  const options = Array.from({ length: agents }, () => {
    const agent = fleet.createAgent()
    agent.ctx.tools.restrict({ deny: ['any'] })
    return { agent }
  })
  let turn = 0
  return { call: (tool, args) => fleet.call(tool, args, options[turn++ % agents]), stop: () => fleet.close() }
}
