/** One run, as the scripted model plays it. */
export interface Task {
  id: string;
  budgetMs?: number;
  /** Tool steps before the answer. */
  steps: number;
  resultBytes?: number;
  /** Nothing is read of the run once it has ended, so that doing so slows no other. */
  isUninspected?: true;
  /** After those steps: the model never replies, or fails to once, or calls a tool that never returns. */
  ending?: 'hang' | 'hang-once' | 'deaf-tool';
}

export interface Outcome {
  /** By the runtime's own start of the run. */
  deadline: number;
  /** When the caller's wait ended. */
  learnedAt: number;
  /** What the caller can read afterwards. */
  transcript?: 'valid' | 'invalid' | 'none';
  /** The result was not final yet. */
  isProvisional?: boolean;
  /** The result held what the run's tools had found. */
  hasWork?: boolean;
  error?: string;
}

export interface Settings {
  modelUrl: string;
  address: string;
  taskQueue: string;
  directory: string;
}

/** A runtime that is being measured, with its worker and its caller in one process. */
export interface Subject {
  run(task: Task): Promise<Outcome>;
  /** What a user must do after a crash, beyond starting the process again. */
  recover?(id: string): Promise<unknown>;
  stored?(id: string): Promise<{ historyBytes?: number; otherBytes?: number }>;
}

export interface WorkInput {
  bytes: number;
  isDeaf: boolean;
}
