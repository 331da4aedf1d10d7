#include "corpus/prompts.h"

#include <array>

namespace quantmill {
namespace {

constexpr auto kPrompts = std::to_array<const char*>({
    // Prose
    "Write the opening of a novel set in a flooded city.",
    "Tell a bedtime story about a badger who cannot sleep.",
    "Write a poem about the last train of the night.",
    "Describe a street market at dawn.",
    "Draft an email asking my landlord to mend the heating.",
    "Write a news report on a bridge that reopened today.",
    "Write a dialogue between a pilot and a nervous passenger.",
    "Review a restaurant that you found disappointing.",
    "Argue for and against a four-day working week.",
    "Write a cover letter for a job as a lab technician.",
    "Make this more formal: hey, can't come tmrw, sorry!!",
    "Give a short toast for a friend's retirement.",
    "Write a clause on late payment for a contract.",
    "Write an encyclopedia entry on a river of your choice.",
    "Write the abstract of a paper on sleep and memory.",
    "You are a ship's cook in 1790. Write today's diary entry.",
    // Advice
    "How do I bake bread without a mixer?",
    "Plan three days in Lisbon on a small budget.",
    "I feel stuck at work. What should I do?",
    "My bicycle chain keeps slipping. Why?",
    "Make a table that compares renting and buying a home.",
    "Suggest ten names for a plant shop.",
    "How should a beginner train for a 10 km run?",
    "hi! what can you help me with?",
    // Code
    "Write a Python function that merges overlapping intervals.",
    "Implement a ring buffer in C.",
    "Write an SQL query for each customer's latest order.",
    "Write a JavaScript function that debounces another.",
    "Explain ownership in Rust, with an example.",
    "Write a shell script that removes logs older than a week.",
    "What is wrong here?\n```python\ndef mean(xs):\n    return sum(xs) / len(x)\n```",
    "Write a C++ class for a matrix, with multiplication.",
    "Show a small HTTP server in Go.",
    "Write an HTML page with a styled login form.",
    "Give a JSON object that describes a library book.",
    "Write unit tests in Java for a stack.",
    "How do I undo my last two commits in git?",
    "Write a Dockerfile and a compose file for a web app.",
    "Write the manual page of a command that renames files.",
    "Read a CSV file with pandas and plot monthly totals.",
    "Write a regular expression for dates, and explain it.",
    "Define a typed React component for a to-do list.",
    "Compare quicksort with merge sort.",
    "What happens during a TCP handshake?",
    // Mathematics and reasoning
    "Solve 3x^2 - 14x + 8 = 0 step by step.",
    "Prove that there are infinitely many primes.",
    "A tank fills in 6 hours and drains in 9. How long does it take with both open?",
    "Integrate x * exp(-2x) from 0 to infinity.",
    "What is 487 times 36? Show your work.",
    "Three dice are thrown. How likely is a sum of 10?",
    "Find the eigenvalues of [[2, 1], [4, -1]].",
    "A coat costs $84 after 30% off. What did it cost before?",
    "State Bayes' theorem in LaTeX and give an example.",
    "All the red boxes are heavy, and this box is light. What follows?",
    "A ball is thrown upward at 12 m/s. How high does it go?",
    "Find the area of a triangle with sides 13, 14 and 15.",
    "Show by induction that 1 + 3 + ... + (2n - 1) = n^2.",
    "Convert 2,750 seconds to minutes, and 68 F to Celsius.",
    "What does a p-value mean?",
    "Balance the equation for burning propane.",
    // Facts
    "Why did the Western Roman Empire fall?",
    "How do vaccines train the immune system?",
    "Explain inflation to a ten-year-old.",
    "How does a star become a black hole?",
    "Who was Marie Curie?",
    "List the largest countries of Africa with their capitals.",
    "How do civil law and common law differ?",
    "What causes earthquakes?",
    "Summarize the plot of Macbeth.",
    "Give a timeline of the First World War.",
    "What are the symptoms and treatments of diabetes?",
    "How did jazz begin?",
    "Explain the offside rule in football.",
    "What did Kant mean by duty?",
    "How does a transistor work?",
    "What do Buddhists believe?",
    // Other languages
    "请介绍一下长城的历史。",
    "Explica cómo funciona el ciclo del agua.",
    "Raconte une courte histoire qui se passe en Bretagne.",
    "如何养成早起的习惯？",
    "Wie funktioniert eine Wärmepumpe?",
    "日本の四季について教えてください。",
    "Расскажи, как устроена Солнечная система.",
    "Dame una receta sencilla para la cena.",
    "Escreva uma carta a um amigo que mora longe.",
    "Quali sono le opere più note del Rinascimento?",
    "김치를 만드는 방법을 알려 주세요.",
    "Schreibe eine kurze Geschichte über einen Umzug.",
    "ما هي فوائد القراءة؟",
    "भारत में मानसून क्यों आता है?",
    "用 Python 写一个二分查找，并解释思路。",
    "Pourquoi le ciel est-il bleu ?",
    "Leg uit waarom Nederland dijken heeft.",
    "Opisz najciekawsze miejsca w Krakowie.",
    "İstanbul'da bir gün nasıl geçirilir?",
    "Напиши короткое письмо коллеге о переносе встречи.",
    "Hãy giới thiệu về ẩm thực Việt Nam.",
    "Jelaskan mengapa hutan hujan itu penting.",
    "Translate into French and German: The museum is closed on Mondays.",
    "おすすめの勉強方法を三つ挙げてください。",
});

constexpr auto kSystemPrompts = std::to_array<const char*>({
    "You are a helpful assistant.",
    "You are an expert. Answer precisely, and give your reasons.",
    "You are a friendly AI assistant. Keep your answers short.",
    "Answer in the user's language, and use Markdown where it helps.",
});

}  // namespace

std::vector<const char*> prompts_for(bool evaluation) {
  std::vector<const char*> prompts;
  for (std::size_t i = 0; i < kPrompts.size(); ++i) {
    if ((i % 4 == 3) == evaluation) prompts.push_back(kPrompts[i]);
  }
  return prompts;
}

const char* system_prompt(std::uint64_t number) {
  return kSystemPrompts[number % kSystemPrompts.size()];
}

}  // namespace quantmill
