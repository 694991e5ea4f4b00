import { join } from 'node:path'
import { createCoordinator } from 'toolfleet'
import { defineTool } from 'toolfleet/tools'
import { onCleanup } from '../support/cleanup.ts'

export const POOLS = { default: { plugins: [join(import.meta.dirname, 'tools.js')], maxThreads: 1 } }

export async function startFleet(config) {
  const fleet = await createCoordinator(config)
  onCleanup(() => fleet.close())
  const run = (code, options?) => fleet.call('run_code', { code, description: 'A test' }, options)
  return {
    fleet,
    run,
    async valueOf(code, options?) {
      const result = await run(code, options)
      if (result.isError) throw new Error(result.error.message)
      return result.value.result
    },
    failureOf: async (code, options?) => (await run(code, options)).error?.message,
  }
}

export function localTool(name, execute, more?) {
  const output = { schema: { type: 'json' }, render: () => [] }
  return defineTool({ name, description: name, parameters: { value: { type: 'json' } }, output, execute, ...more })
}

export const SAFE = { isConcurrencySafe: () => true }

export const untilAborted = (signal) => new Promise((resolve) => signal.addEventListener('abort', () => resolve(null)))
