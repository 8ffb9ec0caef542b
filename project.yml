title: "An ensemble dependency parser from a Universal Dependencies treebank"
description: >
  Trains, evaluates and packages an ensemble. `spacy project assets` fetches the treebank, and
  `spacy project run all` runs the three steps. To use a local treebank, give its directory:
  `spacy project run all . --vars.folder path/to/UD_Italian-ISDT`.

vars:
  lang: "it"
  # The files are ${folder}/${treebank}-ud-{train,dev,test}.conllu
  treebank: "it_isdt"
  folder: "assets/treebanks/it_isdt"
  # A config file; or a directory, whose default.cfg or small.cfg is selected by treebank size.
  preset: "configs"
  # One config override, such as "vars.use_tags=true".
  set: "system.seed=0"
  # The package is called ${lang}_${name}.
  name: "ensemble"
  version: "0.1.0"
  english_folder: "assets/treebanks/en_ewt"
  # For the `clap` workflow: Google's universal treebank 2.0, and a LANGUAGE.tsv for each language.
  clap_folder: "assets/treebanks/google_udt"
  lexicons: "assets/lexicons"
  clap_languages: "de es fr pt"
  # The time limit of each language's hyperparameter search.
  minutes: 10
  # For the `shi-chen` workflow.
  chinese_lang: "zh"
  chinese_treebank: "zh"
  chinese_folder: "assets/treebanks/zh_gsd"
  # Word-to-class files for P3 and P4. A model whose file is not given is omitted.
  frames: ""
  classes: ""

directories: ["assets", "training", "metrics", "packages"]

assets:
  - dest: "assets/treebanks/it_isdt"
    description: "UD Italian-ISDT 2.6 (CC BY-NC-SA 3.0)"
    git:
      repo: "https://github.com/UniversalDependencies/UD_Italian-ISDT"
      branch: "r2.6"
      path: ""
  - dest: "assets/treebanks/en_ewt"
    description: "UD English-EWT 2.16 (CC BY-SA 4.0), for the `english` workflow"
    extra: true
    git:
      repo: "https://github.com/UniversalDependencies/UD_English-EWT"
      branch: "r2.16"
      path: ""
  - dest: "assets/texts/masc_tagged.zip"
    description: "The Manually Annotated Sub-Corpus, whose text the `english` workflow reads"
    extra: true
    url: "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/masc_tagged.zip"
    checksum: "a03d3ae8c6c2a1707885066e4d62582a"
  - dest: "assets/treebanks/zh_gsd"
    description: "UD Chinese-GSD 1.4 (CC BY-NC-SA 4.0), for the `shi-chen` workflow"
    extra: true
    git:
      repo: "https://github.com/UniversalDependencies/UD_Chinese-GSD"
      branch: "r1.4"
      path: ""

workflows:
  all: [train, evaluate, package]
  dpie: [dpie-dev, dpie-test, dpie-tables]
  clap: [clap-table]
  shi-chen: [shi-chen-tables, shi-chen-cost, shi-chen-neural]
  english: [train-english, evaluate-english]

commands:
  - name: "train"
    help: "Train the ensemble"
    script:
      - >-
        python -m spacy_ensemble train "${vars.folder}/${vars.treebank}-ud-train.conllu"
        --dev "${vars.folder}/${vars.treebank}-ud-dev.conllu" --lang ${vars.lang}
        --preset "${vars.preset}" --set ${vars.set} -o training/${vars.treebank}
    deps:
      - "${vars.folder}/${vars.treebank}-ud-train.conllu"
      - "${vars.folder}/${vars.treebank}-ud-dev.conllu"
      - "${vars.preset}"
    outputs: ["training/${vars.treebank}"]

  - name: "evaluate"
    help: "Parse the test file's words, and score the result"
    script:
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-test.conllu"
        --model training/${vars.treebank} --retag-if-supported -o metrics/${vars.treebank}.conllu
      - >-
        python -m spacy_ensemble evaluate "${vars.folder}/${vars.treebank}-ud-test.conllu"
        metrics/${vars.treebank}.conllu --json -o metrics/${vars.treebank}.json
    deps: ["${vars.folder}/${vars.treebank}-ud-test.conllu", "training/${vars.treebank}"]
    outputs: ["metrics/${vars.treebank}.json"]

  - name: "package"
    help: "Build a wheel of the trained pipeline"
    script:
      - >-
        python -m spacy package training/${vars.treebank} packages --name ${vars.name}
        --version ${vars.version} --build wheel --force
    deps: ["training/${vars.treebank}"]
    outputs_no_cache: ["packages"]

  - name: "dpie-dev"
    help: "Mazzei 2014, first stage: train with given tags, and parse dev with each member"
    script:
      - >-
        python -m spacy_ensemble train "${vars.folder}/${vars.treebank}-ud-train.conllu"
        --dev "${vars.folder}/${vars.treebank}-ud-dev.conllu" --lang ${vars.lang}
        --preset "${vars.preset}" --use-tags --set ${vars.set} -o training/dpie-dev
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        --model training/dpie-dev --member graph -o metrics/dpie/dev/graph.conllu
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        --model training/dpie-dev --member attardi -o metrics/dpie/dev/attardi.conllu
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        --model training/dpie-dev --member swap -o metrics/dpie/dev/swap.conllu
    deps:
      - "${vars.folder}/${vars.treebank}-ud-train.conllu"
      - "${vars.folder}/${vars.treebank}-ud-dev.conllu"
      - "${vars.preset}"
    outputs: ["metrics/dpie/dev"]

  - name: "dpie-test"
    help: "Second stage: train again on train and dev, and parse test with each member"
    script:
      - >-
        python -m spacy_ensemble train "${vars.folder}/${vars.treebank}-ud-train.conllu"
        "${vars.folder}/${vars.treebank}-ud-dev.conllu" --no-dev --lang ${vars.lang}
        --preset "${vars.preset}" --use-tags --set ${vars.set} -o training/dpie-test
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-test.conllu"
        --model training/dpie-test --member graph -o metrics/dpie/test/graph.conllu
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-test.conllu"
        --model training/dpie-test --member attardi -o metrics/dpie/test/attardi.conllu
      - >-
        python -m spacy_ensemble parse "${vars.folder}/${vars.treebank}-ud-test.conllu"
        --model training/dpie-test --member swap -o metrics/dpie/test/swap.conllu
    deps:
      - "${vars.folder}/${vars.treebank}-ud-train.conllu"
      - "${vars.folder}/${vars.treebank}-ud-dev.conllu"
      - "${vars.folder}/${vars.treebank}-ud-test.conllu"
      - "${vars.preset}"
    outputs: ["metrics/dpie/test"]

  - name: "dpie-tables"
    help: "Tables 1 to 4, with the best member and the weights chosen on dev"
    script:
      - >-
        python -m spacy_ensemble evaluate "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        metrics/dpie/dev/graph.conllu metrics/dpie/dev/attardi.conllu metrics/dpie/dev/swap.conllu
        --dev-gold "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        --dev metrics/dpie/dev/graph.conllu metrics/dpie/dev/attardi.conllu metrics/dpie/dev/swap.conllu
        --html metrics/dpie/dev.html -o metrics/dpie/dev.txt
      - >-
        python -m spacy_ensemble evaluate "${vars.folder}/${vars.treebank}-ud-test.conllu"
        metrics/dpie/test/graph.conllu metrics/dpie/test/attardi.conllu metrics/dpie/test/swap.conllu
        --dev-gold "${vars.folder}/${vars.treebank}-ud-dev.conllu"
        --dev metrics/dpie/dev/graph.conllu metrics/dpie/dev/attardi.conllu metrics/dpie/dev/swap.conllu
        --html metrics/dpie/test.html -o metrics/dpie/test.txt
    deps: ["metrics/dpie/dev", "metrics/dpie/test"]
    outputs: ["metrics/dpie/dev.txt", "metrics/dpie/test.txt"]

  - name: "clap-table"
    help: "Mazzei 2014, Table 5: two baselines and the optimized system, for each language"
    script:
      - >-
        python benchmarks/clap.py "${vars.clap_folder}" "${vars.lexicons}" metrics/clap
        --minutes ${vars.minutes} --set ${vars.set} --languages ${vars.clap_languages}
    outputs_no_cache: ["metrics/clap/table.txt"]

  - name: "shi-chen-tables"
    help: "Shi and Chen 2007: Tables 2 and 3, with the count-based parsing cost"
    script:
      - >-
        python benchmarks/shi_chen.py "${vars.chinese_folder}/${vars.chinese_treebank}-ud-train.conllu"
        "${vars.chinese_folder}/${vars.chinese_treebank}-ud-dev.conllu"
        "${vars.chinese_folder}/${vars.chinese_treebank}-ud-test.conllu" --lang ${vars.chinese_lang}
        --frames="${vars.frames}" --classes="${vars.classes}" -o metrics/shi-chen/counts.txt
    outputs_no_cache: ["metrics/shi-chen/counts.txt"]

  - name: "shi-chen-cost"
    help: "Train the transition parser that gives the neural parsing cost"
    script:
      - >-
        python -m spacy_ensemble train "${vars.chinese_folder}/${vars.chinese_treebank}-ud-train.conllu"
        --dev "${vars.chinese_folder}/${vars.chinese_treebank}-ud-dev.conllu" --lang ${vars.chinese_lang}
        --preset configs/shi-chen-cost.cfg --set ${vars.set} -o training/shi-chen-cost
    deps:
      - "${vars.chinese_folder}/${vars.chinese_treebank}-ud-train.conllu"
      - "${vars.chinese_folder}/${vars.chinese_treebank}-ud-dev.conllu"
      - "configs/shi-chen-cost.cfg"
    outputs: ["training/shi-chen-cost"]

  - name: "shi-chen-neural"
    help: "Score the transition parser's greedy search, and the n-best search with its parsing cost"
    script:
      - >-
        python benchmarks/shi_chen.py "${vars.chinese_folder}/${vars.chinese_treebank}-ud-train.conllu"
        "${vars.chinese_folder}/${vars.chinese_treebank}-ud-dev.conllu"
        "${vars.chinese_folder}/${vars.chinese_treebank}-ud-test.conllu" --lang ${vars.chinese_lang}
        --frames="${vars.frames}" --classes="${vars.classes}"
        --parsing-cost training/shi-chen-cost -o metrics/shi-chen/neural.txt
    outputs_no_cache: ["metrics/shi-chen/neural.txt"]

  - name: "train-english"
    help: "Train the built-in English ensemble, and write it to spacy_ensemble/english. Needs the transformers extra"
    script:
      - >-
        python -m spacy_ensemble train "${vars.english_folder}/en_ewt-ud-train.conllu"
        --dev "${vars.english_folder}/en_ewt-ud-dev.conllu" --lang en
        --preset configs/transformer.cfg --epochs 9 -o training/english-teacher
      - >-
        python scripts/masc_text.py assets/texts/masc_tagged.zip training/masc.txt
        "${vars.english_folder}/en_ewt-ud-train.conllu" "${vars.english_folder}/en_ewt-ud-dev.conllu"
        "${vars.english_folder}/en_ewt-ud-test.conllu"
      - >-
        python -m spacy_ensemble label "${vars.english_folder}/en_ewt-ud-train.conllu"
        --teacher training/english-teacher --text training/masc.txt --labels training/labels
      - >-
        python -m spacy_ensemble distill "${vars.english_folder}/en_ewt-ud-train.conllu"
        --dev "${vars.english_folder}/en_ewt-ud-dev.conllu" --teacher training/english-teacher
        --text training/masc.txt --labels training/labels
        --preset configs/default.cfg --epochs 11 -o training/english
      - >-
        python -m spacy_ensemble distill "${vars.english_folder}/en_ewt-ud-train.conllu"
        --dev "${vars.english_folder}/en_ewt-ud-dev.conllu" --teacher training/english-teacher
        --text training/masc.txt --labels training/labels
        --model training/english --epochs 4 -o spacy_ensemble/english
    deps:
      - "${vars.english_folder}/en_ewt-ud-train.conllu"
      - "${vars.english_folder}/en_ewt-ud-dev.conllu"
      - "assets/texts/masc_tagged.zip"
      - "configs/default.cfg"
      - "configs/transformer.cfg"
    outputs: ["spacy_ensemble/english/ensemble_parser/model"]

  - name: "evaluate-english"
    help: "Score the built-in English ensemble on the test file's words"
    script:
      - >-
        python -m spacy_ensemble parse "${vars.english_folder}/en_ewt-ud-test.conllu"
        --retag -o metrics/english.conllu
      - >-
        python -m spacy_ensemble evaluate "${vars.english_folder}/en_ewt-ud-test.conllu"
        metrics/english.conllu --json -o metrics/english.json
    deps:
      - "${vars.english_folder}/en_ewt-ud-test.conllu"
      - "spacy_ensemble/english/ensemble_parser/model"
    outputs: ["metrics/english.json"]
