import stopword from 'stopword';

const en = {
  partialReport: 'Partial report',
  deadlineCame: 'The deadline came before the answer was written.',
  runStopped: 'The run stopped (%) before the answer was written.',
  truncated: "The answer was truncated by a limit on the model's output.",
  gathered: 'This is what had been gathered.',
  findings: 'Findings',
  unfinished: 'Unfinished text',
  lastSaid: 'What the model last said',
  unreached: 'Planned and not reached',
  sources: 'Sources',
  uncited: 'Read but not cited',
  fromSearch: 'passages from a search',
  noPassage: "no passage has the claim's words",
  more: "And % more, in the run's artifacts.",
  toCheck: 'To check by hand',
  unverified: 'Cites something that was not read',
  misquoted: 'Quoted words that are not in the cited source',
  weak: 'Weak, since the source has nothing like this sentence',
  unclear: 'May be a citation, and is left as written',
  timeUsed: 'Time used: %.',
  timeUsedOf: 'Time used: % of %.',
  tokens: 'Tokens: %.',
  isDraft: 'This is a draft, written before the research was over.',
  notHurried: 'Hurried: no.',
  notFinished: 'Hurried: yes, it did not finish.',
  forced: 'Hurried: yes, the answer was forced.',
  cutShort: 'Hurried: yes, cut short: %.',
  noSource: 'No source was read.',
  flagged: 'Citations of something that was not read, marked [unverified]: %.',
  unchecked: 'Citations that could not be matched by their words: %.',
  close: 'Close',
};

/** The parts of a report that code writes. Each `%` stands for a value. */
export type Words = typeof en;

/** The translations were written by a model. */
const WORDS = {
  en,
  ja: {
    partialReport: '途中までのレポート',
    deadlineCame: '回答を書く前に期限が来ました。',
    runStopped: '回答を書く前に実行が停止しました（%）。',
    truncated: 'モデルの出力上限により、回答は途中で切れました。',
    gathered: '以下は、それまでに集めた内容です。',
    findings: 'わかったこと',
    unfinished: '書きかけの文章',
    lastSaid: 'モデルの最後の発言',
    unreached: '計画したが調査できなかったこと',
    sources: '出典',
    uncited: '読んだが引用していない資料',
    fromSearch: '検索結果の抜粋',
    noPassage: '語句の一致する箇所なし',
    more: 'ほか % 件は、実行のアーティファクトにあります。',
    toCheck: '要確認',
    unverified: '読んでいない資料を引用しています',
    misquoted: '引用符内の語句が出典にありません',
    weak: '根拠が弱く、この文に似た記述が出典にありません',
    unclear: '引用かどうか不明なため、そのまま残しています',
    timeUsed: '所要時間: %。',
    timeUsedOf: '所要時間: % / %。',
    tokens: 'トークン数: %。',
    isDraft: 'これは調査の途中で書かれた下書きです。',
    notHurried: '時間不足: なし。',
    notFinished: '時間不足: あり（未完了）。',
    forced: '時間不足: あり（回答を強制）。',
    cutShort: '時間不足: あり（打ち切り: %）。',
    noSource: '資料は読んでいません。',
    flagged: '読んでいない資料の引用（[unverified] と表示）: % 件。',
    unchecked: '語句で照合できなかった引用: % 件。',
    close: '閉じる',
  },
  zh: {
    partialReport: '部分报告',
    deadlineCame: '答案写出之前已到截止时间。',
    runStopped: '答案写出之前运行已停止（%）。',
    truncated: '答案因模型的输出上限而被截断。',
    gathered: '以下是已收集到的内容。',
    findings: '发现',
    unfinished: '未写完的文字',
    lastSaid: '模型最后说的话',
    unreached: '已计划但未完成的部分',
    sources: '来源',
    uncited: '已读但未引用',
    fromSearch: '搜索到的片段',
    noPassage: '没有字词相符的段落',
    more: '另有 % 项，见本次运行保存的文件。',
    toCheck: '需要人工核对',
    unverified: '引用了未读过的资料',
    misquoted: '引号内的文字不在所引来源中',
    weak: '依据薄弱，来源中没有与此句相近的内容',
    unclear: '可能是引用，已保持原样',
    timeUsed: '用时：%。',
    timeUsedOf: '用时：% / %。',
    tokens: '词元数：%。',
    isDraft: '这是研究结束之前写的草稿。',
    notHurried: '是否仓促：否。',
    notFinished: '是否仓促：是，未完成。',
    forced: '是否仓促：是，被要求立即作答。',
    cutShort: '是否仓促：是，被提前中止：%。',
    noSource: '未阅读任何来源。',
    flagged: '对未读资料的引用（标为 [unverified]）：% 处。',
    unchecked: '无法按字词核对的引用：% 处。',
    close: '关闭',
  },
  de: {
    partialReport: 'Teilbericht',
    deadlineCame: 'Die Frist lief ab, bevor die Antwort geschrieben war.',
    runStopped: 'Der Lauf endete (%), bevor die Antwort geschrieben war.',
    truncated: 'Die Antwort wurde durch das Ausgabelimit des Modells abgeschnitten.',
    gathered: 'Dies war bis dahin zusammengetragen.',
    findings: 'Befunde',
    unfinished: 'Unfertiger Text',
    lastSaid: 'Was das Modell zuletzt sagte',
    unreached: 'Geplant und nicht erreicht',
    sources: 'Quellen',
    uncited: 'Gelesen, aber nicht zitiert',
    fromSearch: 'Auszüge aus einer Suche',
    noPassage: 'keine Stelle enthält die Wörter der Aussage',
    more: 'Und % weitere in den Dateien des Laufs.',
    toCheck: 'Von Hand zu prüfen',
    unverified: 'Zitiert etwas, das nicht gelesen wurde',
    misquoted: 'Zitierte Worte, die nicht in der Quelle stehen',
    weak: 'Schwach, da die Quelle nichts Ähnliches enthält',
    unclear: 'Vielleicht ein Beleg, unverändert gelassen',
    timeUsed: 'Benötigte Zeit: %.',
    timeUsedOf: 'Benötigte Zeit: % von %.',
    tokens: 'Tokens: %.',
    isDraft: 'Dies ist ein Entwurf, geschrieben vor dem Ende der Recherche.',
    notHurried: 'Unter Zeitdruck: nein.',
    notFinished: 'Unter Zeitdruck: ja, nicht fertig geworden.',
    forced: 'Unter Zeitdruck: ja, die Antwort wurde erzwungen.',
    cutShort: 'Unter Zeitdruck: ja, abgebrochen: %.',
    noSource: 'Es wurde keine Quelle gelesen.',
    flagged: 'Belege für nicht Gelesenes, mit [unverified] markiert: %.',
    unchecked: 'Belege, die sich nicht anhand ihrer Wörter prüfen ließen: %.',
    close: 'Schließen',
  },
  es: {
    partialReport: 'Informe parcial',
    deadlineCame: 'El plazo venció antes de que se escribiera la respuesta.',
    runStopped: 'La ejecución se detuvo (%) antes de que se escribiera la respuesta.',
    truncated: 'La respuesta quedó cortada por el límite de salida del modelo.',
    gathered: 'Esto es lo que se había reunido.',
    findings: 'Hallazgos',
    unfinished: 'Texto sin terminar',
    lastSaid: 'Lo último que dijo el modelo',
    unreached: 'Previsto y no abordado',
    sources: 'Fuentes',
    uncited: 'Leído pero no citado',
    fromSearch: 'pasajes de una búsqueda',
    noPassage: 'ningún pasaje contiene las palabras de la afirmación',
    more: 'Y % más, en los archivos de la ejecución.',
    toCheck: 'Para comprobar a mano',
    unverified: 'Cita algo que no se leyó',
    misquoted: 'Palabras entrecomilladas que no están en la fuente citada',
    weak: 'Débil, porque la fuente no contiene nada parecido a esta frase',
    unclear: 'Puede ser una cita, y se deja como se escribió',
    timeUsed: 'Tiempo empleado: %.',
    timeUsedOf: 'Tiempo empleado: % de %.',
    tokens: 'Tokens: %.',
    isDraft: 'Este es un borrador, escrito antes de terminar la investigación.',
    notHurried: 'Con prisa: no.',
    notFinished: 'Con prisa: sí, no terminó.',
    forced: 'Con prisa: sí, la respuesta fue forzada.',
    cutShort: 'Con prisa: sí, se interrumpió: %.',
    noSource: 'No se leyó ninguna fuente.',
    flagged: 'Citas de algo que no se leyó, marcadas con [unverified]: %.',
    unchecked: 'Citas que no se pudieron cotejar por sus palabras: %.',
    close: 'Cerrar',
  },
  fr: {
    partialReport: 'Rapport partiel',
    deadlineCame: "L'échéance est arrivée avant la rédaction de la réponse.",
    runStopped: "L'exécution s'est arrêtée (%) avant la rédaction de la réponse.",
    truncated: 'La réponse a été tronquée par la limite de sortie du modèle.',
    gathered: 'Voici ce qui avait été recueilli.',
    findings: 'Constats',
    unfinished: 'Texte inachevé',
    lastSaid: 'Derniers mots du modèle',
    unreached: 'Prévu et non traité',
    sources: 'Sources',
    uncited: 'Lu mais non cité',
    fromSearch: "extraits d'une recherche",
    noPassage: "aucun passage ne contient les mots de l'affirmation",
    more: "Et % de plus, dans les fichiers de l'exécution.",
    toCheck: 'À vérifier à la main',
    unverified: "Cite un document qui n'a pas été lu",
    misquoted: 'Mots entre guillemets absents de la source citée',
    weak: 'Faible, car la source ne contient rien de semblable à cette phrase',
    unclear: 'Peut-être une citation, laissée telle quelle',
    timeUsed: 'Temps utilisé : %.',
    timeUsedOf: 'Temps utilisé : % sur %.',
    tokens: 'Jetons : %.',
    isDraft: 'Ceci est un brouillon, écrit avant la fin de la recherche.',
    notHurried: 'Précipité : non.',
    notFinished: 'Précipité : oui, inachevé.',
    forced: 'Précipité : oui, la réponse a été forcée.',
    cutShort: 'Précipité : oui, écourté : %.',
    noSource: "Aucune source n'a été lue.",
    flagged: 'Citations de documents non lus, marquées [unverified] : %.',
    unchecked: "Citations qui n'ont pas pu être comparées par leurs mots : %.",
    close: 'Fermer',
  },
} satisfies Record<string, Words>;

type Language = keyof typeof WORDS;

/**
 * Each language's common words. Dutch, Portuguese, Italian and Swedish have no translation, and are listed only so that
 * they are not taken for German, Spanish or French.
 */
const COMMON_WORDS: [Language, string[]][] = [
  ['en', stopword.eng],
  ['de', stopword.deu],
  ['es', stopword.spa],
  ['fr', stopword.fra],
  ['en', stopword.nld],
  ['en', stopword.porBr],
  ['en', stopword.ita],
  ['en', stopword.swe],
];
const SAMPLE_LENGTH = 5000;
/** A language is taken only if it has at least this many common words in the text, and this share of all its words. */
const LEAST_COMMON = { count: 3, share: 0.2 };

export function wordsIn(language: string): Words {
  return WORDS[Object.hasOwn(WORDS, language) ? (language as Language) : 'en'];
}

/** Which of the languages above a text is in. English stands in for all others. */
export function languageOf(text: string): Language {
  const sample = text.slice(0, SAMPLE_LENGTH).toLowerCase();
  const count = (pattern: RegExp): number => sample.match(pattern)?.length ?? 0;
  const [kana, han] = [count(/[\p{sc=Hiragana}\p{sc=Katakana}]/gu), count(/\p{sc=Han}/gu)];
  const words = sample.match(/[\p{sc=Latin}]+/gu) ?? [];
  if (kana + han > 1.5 * words.length) return kana > han / 10 ? 'ja' : 'zh';

  const scores = COMMON_WORDS.map(([language, common]) => ({
    language,
    count: words.filter((word) => word.length > 1 && common.includes(word)).length,
  }));
  const best = scores.reduce((most, each) => (each.count > most.count ? each : most));
  return best.count >= Math.max(LEAST_COMMON.count, LEAST_COMMON.share * words.length) ? best.language : 'en';
}

export function fillPhrase(phrase: string, ...values: (string | number)[]): string {
  return phrase.replaceAll('%', () => String(values.shift()));
}
