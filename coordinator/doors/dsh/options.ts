import { didYouMean } from '../../../shared/text/did-you-mean.ts'
import { SetupError } from '../../../shared/setup-error.ts'

export interface DshOptions {
  /** The fleet's config, from the folder that DSH starts in. It has no default, because its plugins are code. */
  file?: string
  /** The pools whose tools run on the fleet. With none, the plugin does nothing. */
  offload?: string[]
  /** A named scope of the config, which then applies to every DSH agent. */
  scope?: string
  /** Where tools work, on the worker. Default: the directory of the DSH session. */
  cwd?: string
}

const TEXT_KEYS = ['file', 'scope', 'cwd'] as const
const KEYS = [...TEXT_KEYS, 'offload']

/** A misspelt key would leave tools running in DSH, or outside their scope. */
export function checkOptions(options: DshOptions): void {
  const fail = (problem: string) => {
    throw new SetupError(`toolfleet/dsh: ${problem}`)
  }
  for (const key of Object.keys(options)) {
    if (!KEYS.includes(key)) fail(`unknown config key "${key}". ${didYouMean(key, KEYS)}`)
  }
  for (const key of TEXT_KEYS) if (key in options && typeof options[key] !== 'string') fail(`"${key}" must be a string`)
  const { file, offload } = options
  if (file === undefined && offload === undefined) return
  if (!Array.isArray(offload)) fail('"offload" must list the pools to offload, as in [default]')
  else if (offload.length > 0 && file === undefined) fail('"file" must give the path of a toolfleet.yaml')
}
