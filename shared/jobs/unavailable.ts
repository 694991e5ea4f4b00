export const JOBS_OFF =
  'background jobs unavailable: no job controller serves this agent (set "jobs: true" in the config of the coordinator and its workers)'
