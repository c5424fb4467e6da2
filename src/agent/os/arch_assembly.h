/* Defines whole functions in assembly, for the arch_*.c files. */
#pragma once

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)
#define FUNCTION(name, body)                                                                                 \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ",%function\n" name ":\n"         \
            ".cfi_startproc\n" body ".cfi_endproc\n.size " name ",.-" name "\n.popsection\n")
#define HIDDEN_FUNCTION(name, body) FUNCTION(name, ".hidden " name "\n" body)
