export { type LoadOptions, loadPlugin, type PluginSource } from '../coordinator/testing/load-plugin.ts'
export { textOf, valueOf } from '../coordinator/testing/results.ts'
