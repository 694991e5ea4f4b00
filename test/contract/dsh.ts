import { Context } from '@deepseek-ai/cordis'
import { createScope } from '@deepseek-ai/dsh-scope'
import SystemPrompt from '@deepseek-ai/dsh-system-prompt'
import ToolRuntime from '@deepseek-ai/dsh-tools'
import { createCoordinator } from 'toolfleet'

/** A runtime as a differential test sees it. `answer` sets who answers approval requests. */
async function dsh() {
  const ctx = new Context()
  await ctx.plugin(SystemPrompt)
  await ctx.plugin(ToolRuntime)
  return {
    ctx,
    createAgent(id, parent?) {
      const agent = { id }
      const scope = createScope(ctx, agent, { parent })
      return Object.assign(agent, { ctx: scope.ctx })
    },
    answer: (answerer) => ctx.provide('approval', { request: async ({ signal }) => settle(answerer, signal) }),
    close: () => ctx.fiber.dispose(),
  }
}

/** What DSH's approval service does with an abort. The real one needs a session with an open turn. */
function settle(answerer, signal) {
  const outcome = signal.aborted ? 'cancelled' : answerer()
  return signal.aborted ? 'cancelled' : outcome
}

async function toolfleet() {
  const fleet = await createCoordinator()
  return {
    ctx: fleet.ctx,
    createAgent: (id, parent?) => fleet.createAgent({ id, parent }),
    answer: (answerer) => fleet.ctx.on('approval/request', answerer),
    close: () => fleet.close(),
  }
}

/** What `play` gives on toolfleet and on DSH. */
export async function onBoth(play) {
  const outcomes = []
  for (const start of [toolfleet, dsh]) {
    const runtime = await start()
    outcomes.push(await play(runtime))
    await runtime.close()
  }
  return outcomes
}
